// `collect` drops nulls, which would misalign the lists, so a missing value is ''.
// `[] + value` lets a list-valued text give its first item.
UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE id(n) = $ids[position]
WITH position, n, $rules[$rule_of[position]] AS rule
WHERE rule.label = '' OR rule.label IN labels(n)
WITH position, n, rule,
     reduce(key = toStringOrNull(n[rule.key[0]]), part IN tail(rule.key) |
            key + '|' + toStringOrNull(n[part])) AS key,
     CASE WHEN $texts THEN coalesce(toStringOrNull(head([] + n[rule.name])), '') END AS name,
     toStringOrNull(n[rule.surname]) AS surname
RETURN collect(position) AS positions,
       collect(coalesce(key, '')) AS keys,
       collect(CASE WHEN $texts THEN left(
         CASE WHEN surname IS NULL OR name CONTAINS surname THEN name ELSE trim(name + ' ' + surname) END,
       500) END) AS names,
       collect(CASE WHEN $texts THEN coalesce(left(toStringOrNull(head([] + n[rule.description])), 1000), '') END) AS descriptions
