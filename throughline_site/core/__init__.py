"""What every app builds on: projects, credentials, operations, the journal and jobs."""
