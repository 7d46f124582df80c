// `collect` drops nulls, which would misalign the lists, so a missing value is ''.
// A list-valued text gives its first item, or the one that neosemantics has tagged as English.
UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE id(n) = $ids[position]
WITH position, n, $rules[$rule_of[position]] AS rule
WHERE rule.label = '' OR rule.label IN labels(n)
WITH position,
     reduce(key = toStringOrNull(n[rule.key[0]]), part IN tail(rule.key) |
            key + '|' + toStringOrNull(n[part])) AS key,
     CASE WHEN $texts THEN [text IN [n[rule.name], n[rule.surname], n[rule.description]] |
       CASE WHEN text IS :: STRING THEN text
            ELSE toStringOrNull(head([item IN [] + text WHERE item ENDS WITH '@en'] + text)) END
     ] END AS texts
RETURN collect(position) AS positions,
       collect(coalesce(key, '')) AS keys,
       collect(CASE WHEN $texts THEN left(
         CASE WHEN texts[1] IS NULL OR texts[0] CONTAINS texts[1] THEN coalesce(texts[0], '')
              ELSE trim(coalesce(texts[0], '') + ' ' + texts[1]) END,
       500) END) AS names,
       collect(CASE WHEN $texts THEN coalesce(left(texts[2], 1000), '') END) AS descriptions
