"""Operations on decisions, mirrored documents and drafts."""
