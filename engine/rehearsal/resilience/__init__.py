"""Every workload against the loss of each zone, and of its worst node."""

from podgrid.engine.rehearsal.resilience.assessment import assessments, resilience
from podgrid.engine.rehearsal.resilience.lines import table_lines
from podgrid.engine.rehearsal.resilience.table import Loss, Replacements, Resilience, Row

__all__ = ["Loss", "Replacements", "Resilience", "Row", "assessments", "resilience", "table_lines"]
