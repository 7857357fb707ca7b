// The databases that the tests report on. Each is built once, on first use, in its own directory.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const SOURCE = join(import.meta.dirname, "../..");
const DATA = join(SOURCE, "tests/data");
const RESNET = join(SOURCE, "examples/h100-resnet.kwcap");
export const TEMP_DIRECTORY = mkdtempSync(join(tmpdir(), "kernwatt-browser-"));
export const SPECIAL_TEXT =
  '=1+1</script><!--<img src=x onerror="window.ran=1">&amp; "q";\\ $(x) /* filled in */ é\x01';

class Fixture {
  constructor(name) {
    this.directory = join(TEMP_DIRECTORY, name);
    this.pagePath = join(this.directory, "page.html");
    mkdirSync(this.directory, { recursive: true });
  }

  runProgram(program, ...args) {
    return execFileSync(program, args, {
      cwd: this.directory,
      encoding: "utf8",
      stdio: "pipe",
      env: { ...process.env, CUDA_VISIBLE_DEVICES: "", KERNWATT_SYSFS: "/dev/null" },
    });
  }

  runKernwatt(...args) {
    return this.runProgram(join(process.env.BUILD, "bin/kernwatt"), ...args);
  }

  /** Returns the rows that a command prints. */
  readRows(...args) {
    return JSON.parse(this.runKernwatt(...args, "--format", "json"));
  }

  query(sql) {
    return JSON.parse(this.runProgram("sqlite3", "-json", "kernwatt.db", sql) || "[]");
  }

  /** Creates a run of one second, with 100 W and then 300 W. A launch is (kernel, start_ns, time_ns). */
  createSmallRun(launchesSql) {
    this.runKernwatt("import", join(DATA, "formats/hpl.txt"));
    this.query(`delete from benchmark_result; update run set time_s = 1;
      insert into launch (shape, start_ns, time_ns, stream) select *, 7 from (${launchesSql});
      update card set gpu = 'GPU-0', device = 'Card', scope = 'board', measured_energy_j = 200,
        first_launch = 1, last_launch = (select max(id) from launch);
      insert into activity (id, card, kind, name, launches, time_s)
        select shape, 1, 'kernel', 'k' || shape, count(*), sum(time_ns) / 1e9 from launch group by shape;
      insert into shape (id, activity) select id, id from activity;
      insert into power_sample (card, t_s, time_s, power_w) values (1, 0.25, 0.5, 100), (1, 0.75, 0.5, 300)`);
  }
}

const createSeriesSql = (count) =>
  `(with recursive n(i) as (values (0) union all select i + 1 from n where i < ${count - 1}) select i from n)`;

const BUILDERS = {
  /** Run 1 has counters, and run 2 is its metered twin. */
  resnet(fixture) {
    fixture.runKernwatt("import", RESNET, join(DATA, "h100-resnet-metered.kwcap"));
  },

  /** Run 1 replayed a few launches, and is mostly idle. Run 2 is metered, and has the same name. */
  replayed(fixture) {
    fixture.runKernwatt(
      "import",
      ...["replayed", "metered"].map((kind) => join(DATA, `h100-resnet-${kind}.kwcap`)),
    );
  },

  /** Run 2 is run 1 with more time and counts in one kernel, and fewer in another. */
  changed(fixture) {
    fixture.runKernwatt("import", RESNET);
    fixture.query("update run set identity = 'first'");
    fixture.runKernwatt("import", RESNET);
    for (const [pattern, factor] of [
      ["*max_pool*", 1.5],
      ["*nchwToNhwc*", 0.5],
    ])
      fixture.query(`create temp view parts as select p.id from part p
          join activity a on a.id = p.activity where a.card = 2 and a.name glob '${pattern}';
        update part set time_s = time_s * ${factor} where id in parts;
        update part_count set value = value * ${factor} where part in parts`);
  },

  /** Two runs of training steps in NVTX ranges. A step does 32 units of work in run 1, and 64 in run 2. */
  steps(fixture) {
    fixture.runKernwatt("import", join(DATA, "h200-steps.kwcap"));
    fixture.query("update run set identity = 'first'");
    fixture.runKernwatt("import", join(DATA, "h200-steps.kwcap"));
    fixture.query(`update nvtx_range set work = 32 * card * count where name = 'step';
      update instance set work = (select work / count from nvtx_range r where r.id = nvtx_range)`);
  },

  /** Training steps in NVTX ranges, whose kernels are given three made-up PyTorch labels in turn. */
  operators(fixture) {
    fixture.runKernwatt("import", join(DATA, "h200-steps.kwcap"));
    fixture.query(`insert into label (id, card, kind, operator, pass, root, module) values
        (1, 1, 'operator', 'aten::linear', 'forward', 'Net', 'layers.1.mlp.up'),
        (2, 1, 'operator', 'aten::linear', 'backward', 'Net', 'layers.1.mlp.up'),
        (3, 1, 'operator', 'aten::add', 'forward', 'Net', 'layers.1'),
        (4, 1, 'idle', null, null, null, null);
      insert into label_mix select id, 1 from label;
      insert into mix_label select id, id, 1, 1 from label;
      insert into slice_mix select s.id, iif(a.name is null, 4, 1 + a.id % 3), 0
        from slice s join part p on p.id = s.part join activity a on a.id = p.activity`);
  },

  /** Runs 1 to 4 are logs of temperature and power, which train a model. Run 5 has no power. */
  temperatures(fixture) {
    const paths = [150, 220, 300, 350, 260].map((load_w, index) => {
      const lines = ["timestamp,index,name,temperature.gpu,temperature.memory,power.draw [W]"];
      let sink_c = 30;
      for (let step = 0; step <= 500; step++) {
        const power_w = step > 50 && step <= 450 ? load_w : 50;
        sink_c += (25 + 0.1 * power_w - sink_c) * 0.01;
        const time = new Date(200 * step).toISOString().slice(11, -1);
        const temperatures_c = [0.05, 0.02].map((slope) => Math.round(sink_c + slope * power_w));
        lines.push(`2026/02/10 ${time},0,Test GPU,${temperatures_c},${power_w} W`);
      }
      const text = lines.map((line) => `${index < 4 ? line : line.replace(/,[^,]*$/, "")}\n`);
      writeFileSync(join(fixture.directory, `${load_w}.csv`), text.join(""));
      return `${load_w}.csv`;
    });
    fixture.runKernwatt("import", ...paths);
    fixture.runKernwatt("train");
  },

  /** k1 to k12 fill the first 0.96 s in turn, and k13 runs for 20 ms after them. */
  phases(fixture) {
    fixture.createSmallRun(
      `select i + 1, i * 8e7, iif(i < 12, 8e7, 2e7) from ${createSeriesSql(13)}`,
    );
  },

  unpredictable(fixture) {
    fixture.createSmallRun("select 1, 0, 5e8");
    fixture.query("update card set counter_source = 'pm-sampling', measured_energy_j = null");
  },

  /** Run 2 is run 1 as the released version stored it. */
  nvprof(fixture) {
    const trace = join(DATA, "formats/nvprof-trace.csv");
    fixture.runKernwatt("import", trace);
    fixture.query("update run set identity = 'first'");
    fixture.runKernwatt("import", trace);
    fixture.query("update run set time_s = 0.000454 where id = 2");
  },

  calibration(fixture) {
    fixture.runKernwatt("import", join(SOURCE, "examples/h100-calibration.csv"));
    fixture.runKernwatt("train", "--method", "nnls");
  },

  /** Two workloads at several clocks, three benchmarks, and a sweep whose best scenario is a=7 b=8. */
  studies(fixture) {
    const points = ["500,,4,100", "800,,2,250", "900,,3,200", "1000,,1,600"];
    writeFileSync(
      join(fixture.directory, "clocks.csv"),
      [
        "device,group,workload,core_mhz,mem_mhz,time_s,power_w",
        ...["first", "second"].flatMap((name) =>
          points.map((point) => `Card,real,${name},${point}`),
        ),
        "",
      ].join("\n"),
    );
    const header = readFileSync(join(DATA, "formats/shoc.log"), "utf8").split("\n").slice(0, 2);
    const results = ["Sten(mean) a 400", "Sten(mean) b 450", "Sten(stddev) a 2", "Gemm a 900"]
      .map((result) => result.split(" "))
      .map(([name, variant, value]) => [name, variant, "GFLOPS", value, 1, 1, 1, 1].join("\t"));
    writeFileSync(join(fixture.directory, "shoc.log"), [...header, ...results, ""].join("\n"));
    fixture.runKernwatt("import", "clocks.csv", "shoc.log", join(DATA, "formats/hpl.txt"));
    fixture.runKernwatt(
      ...["sweep", "--param", "a=0,1,2,3,4,5,6,7", "--param", "b=0,1,2,3,4,5,6,7,8"],
      ...["--repeat", "1", "--host-only", "--host-power", "100", "--", "true", "{a}", "{b}"],
    );
    fixture.query(`update run set time_s = 2 - (select 9 * substr(scenario, 3, 1) + substr(scenario, 7, 1)
        from sweep_runs s where s.run = run.id) / 100.0 where id in (select run from trial_run);
      update benchmark_result set time_s = iif(variant = 'a', 1, 2) where time_s is null;
      insert into benchmark_result (card, benchmark, gflops)
        select min(card), 'Old(stddev)', 3 from benchmark_result`);
  },

  specialText(fixture) {
    fixture.runKernwatt("import", RESNET);
    fixture.query(`update run set name = '${SPECIAL_TEXT}', command = '${SPECIAL_TEXT}';
      insert into note select id, '${SPECIAL_TEXT}' from run;
      update activity set name = '${SPECIAL_TEXT}' where name glob '*batch_norm_transform*';
      update card set gpu = cast(x'ff1b3c' as text)`);
  },

  /** A million launches of 200 kernels keep the GPU half busy, and every list exceeds its budget. */
  oversized(fixture) {
    fixture.createSmallRun(`select i % 200 + 1, 1000 * i, 500 from ${createSeriesSql(1e6)}`);
    fixture.query(`create temp table long as select i + 1 as i, i || printf('%.3000c', '<') as text
        from ${createSeriesSql(300)};
      delete from power_sample;
      insert into power_sample (card, t_s, time_s, power_w)
        select 1, i / 1e5, 1e-5, 200 + i / 7.0 from ${createSeriesSql(1e5)};
      insert into activity (card, kind, name, launches, time_s) select 1, 'kernel', text, 0, 0 from long;
      insert into note select 1, text from long;
      insert into benchmark_result (card, benchmark, time_s) select 1, text, 1 from long;
      insert into observation (card, workload_group, workload, core_mhz, time_s, power_w, capped, counted)
        select 1, 'real', text, 500 * (n.i + 1), 1, 100, 0, 0 from long, ${createSeriesSql(2)} n;
      insert into run (id, identity, origin, name, complete) select -i, text, 'capture', i, 1 from long;
      insert into card (id, run) select -i, -i from long;
      insert into activity (card, kind, name, time_s)
        select -n.i - 1, 'kernel', text, 1 from long, ${createSeriesSql(24)} n where long.i < 8`);
  },
};

const fixtures = new Map();

export function getFixture(name) {
  if (!fixtures.has(name)) {
    const fixture = new Fixture(name);
    BUILDERS[name](fixture);
    fixture.runKernwatt("report", "-o", "page.html");
    fixtures.set(name, fixture);
  }
  return fixtures.get(name);
}
