"""The station as a Sparkplug B edge node, by version 3.0 of the specification."""
