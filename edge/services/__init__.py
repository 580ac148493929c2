"""The services process: the only writer of records, and the home of MQTT and the console."""
