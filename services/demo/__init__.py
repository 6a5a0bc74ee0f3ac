"""The whole product on one machine: a coordinator, five members and the pages."""
