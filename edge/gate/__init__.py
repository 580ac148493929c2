"""The gate: from sensors and verdicts to the actuator, in a process of its own."""
