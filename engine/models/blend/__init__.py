"""`auto`: the encoder's shortlist, ranked again with rules, votes and words."""
