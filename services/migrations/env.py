"""Alembic's entry point, shared by every database. `Database` supplies the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
