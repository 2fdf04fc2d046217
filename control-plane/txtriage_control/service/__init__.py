"""The controller: a service that keeps the switch's tables in step with server and policy."""
