// Ids are not dense everywhere and cannot be sought by range, so they are listed first.
MATCH (n)
WITH id(n) AS id, labels(n) AS labels
WHERE (size($include) = 0 OR any(label IN labels WHERE label IN $include))
  AND none(label IN labels WHERE label IN $exclude)
WITH labels, id % $pages AS page, collect(id) AS ids
RETURN labels, ids
