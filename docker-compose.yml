# export NEO4J_PASSWORD=...   (8 characters or more)
# docker compose run --rm engine load facts.tsv
# docker compose run --rm engine complete --yes
# docker compose up --detach worker
services:
  neo4j:
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of your own}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--spider", "http://127.0.0.1:7474"]
      interval: 3s
      retries: 60

  ledger:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of your own}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "postgres"]
      interval: 3s
      retries: 60

  engine: &engine
    build: .
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of your own}
      ENGINE_LEDGER_URL: postgresql://postgres@ledger/postgres
      PGPASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of your own}
    volumes:
      - state:/state # snapshots and models, which all workers share
      - ${ENGINE_DATA:-.}:/data
    depends_on:
      neo4j:
        condition: service_healthy
      ledger:
        condition: service_healthy

  worker:
    <<: *engine
    command: ["worker", "--json"]
    restart: unless-stopped

volumes:
  neo4j:
  ledger:
  state:
