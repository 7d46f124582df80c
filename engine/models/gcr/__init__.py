"""GCR: a language model that can only say paths which exist, and answers drawn from them."""
