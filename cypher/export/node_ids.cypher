// Ids are not dense everywhere and cannot be sought by range, so they are listed first.
MATCH (n)
WITH labels(n) AS labels, id(n) % $pages AS page, collect(id(n)) AS ids
WHERE (size($include) = 0 OR any(label IN labels WHERE label IN $include))
  AND none(label IN labels WHERE label IN $exclude)
RETURN labels, ids
