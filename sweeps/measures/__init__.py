"""What a sweep computes at each point. Everything that can change a stored value is here."""
