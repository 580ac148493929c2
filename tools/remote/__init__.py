"""Reaches running stations, over HTTP and MQTT."""
