ARG BASE=node:22-bookworm-slim
FROM ${BASE}
COPY build/operator.cjs /app/operator.cjs
CMD ["node", "/app/operator.cjs"]
