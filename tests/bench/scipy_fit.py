"""`kernwatt train --method nnls` and its `validate`, scripted on SciPy's nnls, as a peer to time and check.

It takes the same steps, and on normal equations, with the same cross-validation for the held-out error and
the intervals. It is vectorised. It reads tables of a Hopper GPU with one row for each workload, all
of group micro, with no sweep and no power limit. The terms are taken from a model file; their values are not.
"""

import csv
import re
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

VOLTAGE_CURVE = [0.416] * 5 + [0.428, 0.465, 0.564, 0.639, 0.830, 1]
HEAVY_LOAD_W, LOST_FRACTION, LOST_FRACTION_PRECISION = (400, 560), 0.4, (0.05 / 0.3) ** 2
DEFAULT_CLOCK_FRACTION, MIN_IDLE_CLOCK_RATIO = 0.35, 2
ROUNDS, DRAWS = 8, 200
MAX_LEAVE_ONE_OUT, FOLD_COUNT = 128, 10


class Table(NamedTuple):
    names: np.ndarray
    rates: np.ndarray  # a column for each term
    core_mhz: np.ndarray
    power_w: np.ndarray

    def select_rows(self, rows):
        return Table(*(column[rows] for column in self))


class Terms(NamedTuple):
    on_core: np.ndarray
    is_counted: np.ndarray
    is_constant: np.ndarray


def read_table(path, terms):
    with open(path) as file:
        header = next(csv.reader(file))[3:]
        types = [("name", "U40"), ("numbers", float, len(header))]
        rows = np.loadtxt(file, types, delimiter=",", usecols=range(2, len(header) + 3))
    rows = rows[np.argsort(rows["name"])]
    keys = [re.sub(r"^.*\.|_realtime$", "", name.removesuffix(".sum")) for name in header]
    columns = dict(zip(keys, rows["numbers"].T, strict=True))

    def sum_columns(weights):
        return np.maximum(0, sum(weight * columns[key] for key, weight in weights.items()))

    def compute_rate(term):
        if term["basis"] != "counters":
            return np.ones(len(rows)) if term["basis"] == "constant" else 1e6 * columns["core_mhz"]
        events = sum_columns(term["events"])
        if ratio := term.get("ratio"):
            numerator, denominator = sum_columns(ratio["above"]), sum_columns(ratio["below"])
            limit = np.full(len(rows), float(ratio["most"]))
            events *= (
                np.divide(numerator, denominator, out=limit, where=numerator < limit * denominator)
                ** ratio["power"]
            )
        return events / columns["time_s"]

    bases = np.array([term["basis"] for term in terms])
    term_flags = Terms(
        np.array([term["follows_voltage"] for term in terms]), bases == "counters", bases == "constant"
    )
    return Table(
        rows["name"], np.column_stack([*map(compute_rate, terms)]), columns["core_mhz"], columns["power_w"]
    ), term_flags


def solve_nnls(normals):
    """Each matrix is [A y]'[A y], so its Cholesky factor holds a square problem of the same solution."""
    normals = normals.copy()
    diagonal = np.einsum("...ii->...i", normals)
    diagonal *= 1 + 1e-13
    diagonal[:, -1] += 1
    unused = diagonal == 0
    diagonal[unused] = 1
    return (
        np.array([nnls(f[:-1, :-1].T, f[-1, :-1])[0] for f in np.linalg.cholesky(normals)]) * ~unused[:, :-1]
    )


def compute_heavy_load_excess(voltage, power_w):
    return (1 - voltage) * np.interp(power_w, HEAVY_LOAD_W, (0, 1))


class Fit:
    def __init__(self, table, terms):
        self.terms = terms
        self.min_mhz, self.max_mhz = table.core_mhz.min(), table.core_mhz.max()
        self.max_rates = self.scale_rates_to_max_clock(table).max(axis=0)
        rates, unloaded = self.weight_rates(table)
        self.scale = np.sqrt(((rates / table.power_w[:, None]) ** 2).mean(axis=0))
        self.scale[self.scale == 0] = 1
        rates = rates / self.scale
        self.x, self.throttled_fraction = np.zeros(len(self.scale)), 0
        self.equations = np.ones((len(rates), len(self.scale) + 1))
        for round_index in range(ROUNDS):
            if round_index:
                self.update_throttled_fraction(rates * self.x, unloaded, table.power_w)
            voltage, _ = self.compute_loaded_voltage(rates * self.x, unloaded)
            self.equations[:, :-1] = self.apply_voltage(rates, voltage) / table.power_w[:, None]
            (self.x,) = solve_nnls((self.equations.T @ self.equations)[None])

    def weight_rates(self, table):
        """Returns the rates and each row's voltage factor. With no idle clock in training, a fixed
        fraction of the constant term replaces the clock's term."""
        clock_ratio = table.core_mhz / self.max_mhz
        voltage = np.interp(clock_ratio, np.linspace(0, 1, len(VOLTAGE_CURVE)), VOLTAGE_CURVE)
        if self.max_mhz > MIN_IDLE_CLOCK_RATIO * self.min_mhz:
            return table.rates, voltage
        static_rate = 1 + DEFAULT_CLOCK_FRACTION * (voltage * clock_ratio - 1)
        return table.rates * self.terms.is_counted + static_rate[:, None] * self.terms.is_constant, voltage

    def apply_voltage(self, parts, voltage):
        return parts * np.where(self.terms.on_core, voltage[:, None], 1)

    def compute_loaded_voltage(self, parts, unloaded):
        """`parts` are the terms' watts at the highest voltage. Returns the voltage factor, and the
        excess that throttled_fraction multiplies."""
        excess = compute_heavy_load_excess(unloaded, self.apply_voltage(parts, unloaded).sum(axis=1))
        throttled_excess = compute_heavy_load_excess(unloaded, parts.sum(axis=1))
        loss = np.maximum(LOST_FRACTION * excess, self.throttled_fraction * throttled_excess)
        return unloaded + loss, throttled_excess

    def update_throttled_fraction(self, parts, unloaded, power_w):
        voltage, excess = self.compute_loaded_voltage(parts, unloaded)
        errors = self.apply_voltage(parts, voltage).sum(axis=1) / power_w - 1
        slopes = parts @ self.terms.on_core / power_w * excess
        if slopes.any():
            gradient = slopes @ errors + LOST_FRACTION_PRECISION * (self.throttled_fraction - LOST_FRACTION)
            step = gradient / (slopes @ slopes + LOST_FRACTION_PRECISION)
            self.throttled_fraction = np.clip(self.throttled_fraction - step, 0, 1)

    def scale_rates_to_max_clock(self, table):
        return table.rates * np.where(self.terms.on_core, self.max_mhz / table.core_mhz[:, None], 1)

    def predict_power(self, table):
        """Power, and the parts of its half-width that the interval scale does and does not multiply."""
        is_counted = self.terms.is_counted
        weighted_rates, unloaded = self.weight_rates(table)
        parts = weighted_rates * self.x / self.scale
        parts = self.apply_voltage(parts, self.compute_loaded_voltage(parts, unloaded)[0])
        power_w, counted = parts.sum(axis=1), parts[:, is_counted]
        typical = (counted**2).sum(axis=1) / np.maximum(counted.sum(axis=1), 1e-300)
        rates = self.scale_rates_to_max_clock(table)
        extrapolated = parts * np.divide(
            rates - self.max_rates, rates, out=np.zeros_like(rates), where=rates > self.max_rates
        )
        outside = np.maximum(self.min_mhz - table.core_mhz, table.core_mhz - self.max_mhz) / self.max_mhz
        base_width = np.hypot(typical, 0.12 * parts[:, ~is_counted].sum(axis=1))
        return (
            power_w,
            base_width,
            extrapolated[:, is_counted].sum(axis=1) + power_w * np.maximum(0, outside - 0.02),
        )

    def bootstrap_coefficients(self):
        random, rows, normals = np.random.default_rng(1), len(self.equations), []
        for _ in range(DRAWS):
            multiplicities = np.bincount(random.integers(rows, size=rows), minlength=rows)
            drawn = self.equations[multiplicities > 0] * np.sqrt(multiplicities[multiplicities > 0])[:, None]
            normals.append(drawn.T @ drawn)
        return np.quantile(solve_nnls(np.array(normals)) / self.scale, [0.05, 0.95], axis=0)


def compute_conformal_bound(scores):
    return np.quantile(scores, min(1, 0.9 * (1 + 1 / len(scores))))


def run_folds(table, term_flags):
    """Each row's held-out power, its half-width calibrated on the other folds, and its score."""
    row_count = len(table.names)
    fold_count = row_count if row_count <= MAX_LEAVE_ONE_OUT else FOLD_COUNT
    row_folds = np.arange(row_count) % fold_count
    results = np.empty((3, row_count))
    for fold in range(fold_count):
        tested = row_folds == fold
        fit = Fit(table.select_rows(~tested), term_flags)
        results[:, tested] = fit.predict_power(table.select_rows(tested))
    power_w, base_width, extra_width = results
    scores = abs(power_w - table.power_w) / (base_width + extra_width)
    scales = np.array([compute_conformal_bound(scores[row_folds != fold]) for fold in range(fold_count)])
    return power_w, scales[row_folds] * base_width + extra_width, scores


def train_model(path, terms):
    table, term_flags = read_table(path, terms)
    held_out_w, _, scores = run_folds(table, term_flags)
    fit = Fit(table, term_flags)
    errors_w = fit.predict_power(table)[0] - table.power_w
    values, vectors = np.linalg.eigh(np.corrcoef(table.rates[:, table.rates.std(axis=0) > 0].T))
    return {
        "coefficients": fit.x / fit.scale,
        "intervals": fit.bootstrap_coefficients(),
        "spread": compute_conformal_bound(scores),
        "r_squared": 1 - (errors_w**2).mean() / table.power_w.var(),
        "held_out_error": abs(held_out_w / table.power_w - 1).mean(),
        "inflation": (vectors**2 / values).sum(axis=1),
    }


def cross_validate(path, terms):
    """Each workload's name, its power by a fit without it, and the half-width of that."""
    table, term_flags = read_table(path, terms)
    power_w, half_width_w, _ = run_folds(table, term_flags)
    return table.names, power_w, half_width_w
