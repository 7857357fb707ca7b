"""Generates captures and tables in the current directory, from the workloads of the example calibration."""

import csv
import random

import capture
from timing import SOURCE, list_sizes

CALIBRATION = SOURCE / "examples" / "h100-calibration.csv"
RESNET = SOURCE / "examples" / "h100-resnet.kwcap"
HEADER, *ROWS = csv.reader(CALIBRATION.read_text().splitlines())
COUNTERS = HEADER[7:]
MS = 10**6


def list_run_sizes(large):
    """Returns (launch count, kernel count) pairs: 100 kernels, and for large runs also 1 per 200 launches."""
    counts = list_sizes(10_000, large)
    return [(n, 100) for n in counts] + [(n, n // 200) for n in counts if n > 200 * 100]


def make_capture(launch_count, kernel_count):
    """Writes run.kwcap: a loop over kernels of 3 to 60 us, each with the rates of some workload.

    launches.csv has the same launches, for a baseline.
    """
    times_ns = [random.randrange(3000, 60000) for _ in range(kernel_count)]
    rates = [
        [float(n) / float(row[5]) / 1e9 for n in row[7:]] for row in random.choices(ROWS, k=kernel_count)
    ]
    with open("run.kwcap", "wb") as output, open("launches.csv", "w") as csv_file:
        output.write(capture.encode_start(ROWS[0][0], COUNTERS, kernel_count))
        now_ns, sample_ns, counts, batch = 0, 0, [0.0] * len(COUNTERS), []
        for i in range(launch_count):
            kernel = i % kernel_count
            time_ns = int(times_ns[kernel] * random.uniform(0.97, 1.03))
            batch.append((now_ns, time_ns, kernel))
            csv_file.write(f"{kernel},{now_ns},{time_ns},0\n")
            for end_ns in sorted({min(now_ns + time_ns, sample_ns + MS), now_ns + time_ns}):
                work_ns, now_ns = (end_ns - now_ns) * times_ns[kernel] / time_ns, end_ns
                counts = [count + rate * work_ns for count, rate in zip(counts, rates[kernel], strict=True)]
                if now_ns == sample_ns + MS:
                    output.write(
                        capture.encode_sample(sample_ns, now_ns, counts) + capture.encode_launches(batch)
                    )
                    sample_ns, counts, batch = now_ns, [0.0] * len(COUNTERS), []
        output.write(capture.encode_end(sample_ns))


def make_table(row_count):
    """Writes table.csv. Power and counts are within 10% of those of a calibration workload."""
    with open("table.csv", "w") as output:
        table = csv.writer(output)
        table.writerow(HEADER)
        for i, row in enumerate(random.choices(ROWS, k=row_count)):
            table.writerow(
                [
                    *row[:2],
                    f"w{i}",
                    *row[3:6],
                    *(f"{float(n) * random.uniform(0.9, 1.1):.7g}" for n in row[6:]),
                ]
            )
