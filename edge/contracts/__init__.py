"""What the station's processes exchange with each other and with the plant: alarms, outcomes, counts, payloads."""
