"""Results as one HTML file that opens offline, and as tables for papers."""

from cupl_plugin.report.run import write_report
from cupl_plugin.report.sweeps import SWEEP_FILES, sweep_targets, write_sweeps
from cupl_plugin.report.targets import report_targets

__all__ = ["SWEEP_FILES", "report_targets", "sweep_targets", "write_report", "write_sweeps"]
