"""What is to be built, and who has it: packages, discoveries, the log and free sections."""
