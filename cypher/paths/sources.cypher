// The passages that mention the nodes of an answer's paths, those that mention the most first.
// One that mentions a single node states no edge, so it is given only if none does better.
UNWIND $ids AS id
MATCH (n) WHERE id(n) = id
CALL (n) {
  MATCH (n)-[r]-(source)
  WHERE type(r) <> 'PREDICTED' AND NOT source:__Entity__
    AND any(label IN labels(source) WHERE label IN $labels)
  RETURN DISTINCT source LIMIT 1000
}
WITH source, count(*) AS mentions ORDER BY mentions DESC, id(source) LIMIT $most
WITH collect([source, mentions]) AS found, max(mentions) AS most
UNWIND [one IN found WHERE one[1] > 1 OR most = 1 | one[0]] AS source
CALL (source) {
  MATCH (source)-[r]-(document) WHERE type(r) <> 'PREDICTED'
    AND any(label IN labels(document) WHERE label IN $documents)
  WITH document LIMIT 1
  RETURN collect(toStringOrNull(coalesce(document.title, document.name, document.fileName,
                                         document.path, document.id)))[0] AS document
}
RETURN id(source) AS id, [label IN labels(source) WHERE label IN $labels][0] AS label, document,
       left(toStringOrNull(coalesce(source.text, source.content, source.summary)), 4000) AS text
