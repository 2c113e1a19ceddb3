# SPDX-License-Identifier: MIT
"""Looks figures up in a suite's rows. Whatever was not measured is None."""

import json


class Results:
    def __init__(self, rows):
        self._rows = {(row["workload"], row["subject"], row["metric"]): row for row in rows}

    def row(self, workload, subject, metric):
        return self._rows.get((workload, subject, metric))

    def value(self, workload, subject, metric):
        row = self.row(workload, subject, metric)
        return row["value"] if row else None

    def values(self, workload, metric):
        """Maps each subject that has the metric to its value."""
        every = {subject: self.value(workload, subject, metric) for _, subject, _ in self._rows}
        return {subject: value for subject, value in every.items() if value is not None}

    def ratio(self, workload, subject, baseline, metric):
        value = self.value(workload, subject, metric)
        base = self.value(workload, baseline, metric)
        return value / base if value is not None and base else None

    def ratios(self, subject, baseline, metric):
        """Maps each workload that has the metric for both subjects to their ratio."""
        every = {name: self.ratio(name, subject, baseline, metric) for name, _, _ in self._rows}
        return {name: ratio for name, ratio in every.items() if ratio is not None}

    def better(self, workload, peer, metric, best=min):
        """Names the better of a peer's two configurations."""
        values = self.values(workload, metric)
        measured = [name for name in (peer, f"{peer}:tuned") if name in values]
        return best(measured, key=values.get, default="")

    def ratio_to_better(self, workload, subject, peer, metric, best=min):
        """Returns the ratio to the better of a peer's two configurations, and that one's name."""
        better = self.better(workload, peer, metric, best)
        return self.ratio(workload, subject, better, metric), better

    def write(self, path):
        lines = ",\n".join(json.dumps(row) for row in self._rows.values())
        path.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
