"""What syntax trees show and running cannot. Pure functions of source text."""
