"""The database, and its tables of parts, batches, alarms, recipes and the audit trail."""
