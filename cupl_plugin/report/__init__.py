"""Results as one HTML file that opens offline, and as tables for papers."""

from cupl_plugin.report.run import write_report
from cupl_plugin.report.sweeps import write_sweeps

__all__ = ["write_report", "write_sweeps"]
