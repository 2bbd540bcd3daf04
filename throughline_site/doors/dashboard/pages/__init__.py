"""What each page shows. A region's `topics` name the changes that it is rendered again for."""
