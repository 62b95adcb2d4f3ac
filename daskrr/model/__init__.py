"""What a fit returns: its kind, its members as blocks of bytes, and how they combine."""
