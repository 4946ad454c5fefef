"""Links to the plant: OPC UA servers, MQTT brokers and Sparkplug B."""
