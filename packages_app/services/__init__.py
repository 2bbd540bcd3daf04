"""Operations on packages, discoveries, the log and sections."""
