"""What stands around the service in the demo and the self-test: a PLC, a broker and a lab, on loopback."""
