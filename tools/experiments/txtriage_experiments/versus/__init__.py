"""NetSilo beside another server, on loopback and with no switch."""
