"""Operations that span the apps."""
