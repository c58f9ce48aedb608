"""A project's database: schema, migrations, append-only ratings and task leases."""
