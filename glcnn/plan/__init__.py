"""The Plan, the Target and their JSON form."""
