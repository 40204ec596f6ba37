CREATE SEQUENCE IF NOT EXISTS order_number;
CREATE TABLE IF NOT EXISTS orders (
    id             text PRIMARY KEY DEFAULT 'order-' || nextval('order_number'),
    status         text NOT NULL DEFAULT 'PENDING',
    reservation_id text
);
