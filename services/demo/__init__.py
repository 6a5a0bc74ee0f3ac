"""The whole product on one machine: a coordinator, five members and the pages."""

LOOPBACK = "127.0.0.1"
MEMBERS = ("Central", "East", "North", "South", "West")
