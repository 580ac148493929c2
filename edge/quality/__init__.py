"""What QA signs: lots with their records, recipe versions and looser limits."""
