"""The station's configuration file, and the devices that it names."""
