"""What the switch's tables should hold. Each P4 control has a module of its name here."""
