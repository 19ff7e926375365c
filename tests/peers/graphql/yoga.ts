// A shop on GraphQL Yoga. It takes only the token `shop-token`, and prints its URL once it listens.

import { GraphQLError } from "graphql";
import { createSchema, createYoga } from "graphql-yoga";

import { serve } from "../federation/serve.ts";

const typeDefs = `
  "An instant, as in 2026-01-31T12:00:00Z."
  scalar Instant @specifiedBy(url: "https://www.rfc-editor.org/rfc/rfc3339")
  enum State { OPEN "It has left the warehouse." SHIPPED }
  input Filter { state: State = OPEN, since: Instant, or: [Filter!] }
  input OrderKey @oneOf { id: ID, number: Int }
  interface Node { id: ID! }
  type Order implements Node { id: ID!, asked: String!, carrier: String }
  type Refusal { reason: String! }
  union Outcome = Order | Refusal
  type Query {
    "Finds orders."
    orders(filter: Filter, "At most this many." first: Int! = 10, legacy: Boolean @deprecated): [Order!]!
    order(key: OrderKey!): Order
  }
  type Mutation { place(note: String!): Outcome! }
`;

const order = (_: unknown, asked: object) => ({ __typename: "Order", id: "7", asked: JSON.stringify(asked) });
const fail = (message: string) => () => {
  throw new GraphQLError(message, { extensions: { code: "DOWN" } });
};
const resolvers = {
  Query: { orders: (parent: unknown, asked: object) => [order(parent, asked)], order: fail("The archive is closed") },
  Mutation: { place: order },
  Order: { carrier: fail("The carrier is unknown") },
};
const yoga = createYoga({ schema: createSchema({ typeDefs, resolvers }), graphqlEndpoint: "/mcp", logging: false });

serve((request, response) => {
  if (request.headers.authorization === "Bearer shop-token") {
    void yoga(request, response);
  } else {
    response.writeHead(401).end();
  }
});
