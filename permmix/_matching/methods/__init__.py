"""The methods that solve a matching problem, and the parts that they share."""
