"""What every layer needs: errors, notes, units, instants, processor sets and tables."""
