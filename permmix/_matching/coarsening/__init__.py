"""Shrinking a matching problem where the normal approximation holds, and keeping the rest exact."""
