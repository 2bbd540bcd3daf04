"""The thread: requirement, package, decision, session, commit and evidence."""
