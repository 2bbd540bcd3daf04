"""Operations on builds."""
