"""Sparkplug B, in and out, over the MQTT link."""
