// Places an order in a @Transactional method, and waits briefly for the hotel's answer.
// JDBC_URL=... java -cp "postgresql.jar:SPRING_JARS" Checkout.java ORDER_ID

import java.time.Duration;
import java.util.Set;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionInterceptor;

public class Checkout {
    public record Order(String status, String reservationId) {}

    public interface Orders {
        void place(String id, String bookingJson);

        Order awaitAnswer(String id, Duration patience) throws InterruptedException;
    }

    public record OrderService(JdbcTemplate jdbc) implements Orders {
        @Transactional
        public void place(String id, String bookingJson) {
            jdbc.update("INSERT INTO orders (id, status) VALUES (?, 'PENDING') ON CONFLICT DO NOTHING", id);
            // This line replaces: restTemplate.postForObject(hotelUrl, booking, Reservation.class)
            jdbc.queryForObject("SELECT outbox.enqueue('hotel', ?::text, ?::jsonb)", String.class, id, bookingJson);
        }

        // Not @Transactional: each poll borrows a connection and gives it back.
        public Order awaitAnswer(String id, Duration patience) throws InterruptedException {
            long end = System.nanoTime() + patience.toNanos();
            while (true) {
                var order = jdbc.queryForObject("SELECT status, coalesce(reservation_id, '') FROM orders WHERE id = ?",
                        (row, n) -> new Order(row.getString(1), row.getString(2)), id);
                if (!Set.of("PENDING", "UNKNOWN").contains(order.status()) || System.nanoTime() - end >= 0) {
                    return order;
                }
                Thread.sleep(50);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        // Spring Boot does this wiring for a @Service.
        var dataSource = new DriverManagerDataSource(System.getenv("JDBC_URL"));
        var transactions = new TransactionInterceptor();
        transactions.setTransactionManager(new DataSourceTransactionManager(dataSource));
        transactions.setTransactionAttributeSource(new AnnotationTransactionAttributeSource());
        var proxy = new ProxyFactory(new OrderService(new JdbcTemplate(dataSource)));
        proxy.addAdvice(transactions);
        var orders = (Orders) proxy.getProxy(Checkout.class.getClassLoader());

        orders.place(args[0], "{\"room\": \"12\"}");
        var order = orders.awaitAnswer(args[0], Duration.ofSeconds(3));
        System.out.println(args[0] + " " + order.status() + " " + order.reservationId());
    }
}
