"""A result table as LaTeX or CSV, rounded so that every bound stays true."""

from sweeps.export.latex import to_latex
from sweeps.export.spreadsheet import to_csv

__all__ = ["to_csv", "to_latex"]
