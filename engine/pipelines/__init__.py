"""Each pipeline joins the layers beneath it into one operation."""
