// Places an order and waits briefly for the hotel's answer.
// JDBC_URL=... java -cp postgresql.jar Checkout.java ORDER_ID

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Set;

public class Checkout {
    record Order(String status, String reservationId) {}

    static void placeOrder(Connection db, String id, String bookingJson) throws SQLException {
        db.setAutoCommit(false);
        try (var insert = db.prepareStatement("INSERT INTO orders (id, status) VALUES (?, 'PENDING') ON CONFLICT DO NOTHING");
             var enqueue = db.prepareStatement("SELECT outbox.enqueue('hotel', ?::text, ?::jsonb)")) {
            insert.setString(1, id);
            insert.executeUpdate();
            enqueue.setString(1, id);
            enqueue.setString(2, bookingJson);
            enqueue.execute(); // not executeUpdate: it returns a row
            db.commit();
        } finally {
            db.rollback(); // does nothing after the commit
            db.setAutoCommit(true);
        }
    }

    static Order awaitAnswer(Connection db, String id, Duration patience) throws SQLException, InterruptedException {
        long end = System.nanoTime() + patience.toNanos();
        try (var select = db.prepareStatement("SELECT status, coalesce(reservation_id, '') FROM orders WHERE id = ?")) {
            select.setString(1, id);
            while (true) {
                var row = select.executeQuery();
                row.next();
                var order = new Order(row.getString(1), row.getString(2));
                if (!Set.of("PENDING", "UNKNOWN").contains(order.status()) || System.nanoTime() - end >= 0) {
                    return order;
                }
                Thread.sleep(50);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        try (var db = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
            placeOrder(db, args[0], "{\"room\": \"12\"}");
            var order = awaitAnswer(db, args[0], Duration.ofSeconds(3));
            System.out.println(args[0] + " " + order.status() + " " + order.reservationId());
        }
    }
}
