"""What the PTF cases stand on: the wire format, the hosts around the switch, and its tables."""
