"""Test classes that the Maven and the Gradle projects share."""

JUPITER = """package shop;
import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.*;
import org.junit.jupiter.params.provider.*;

@DisplayName("A cart")
class CartTest {
    @Test void adds() { System.out.println("<testcase name=\\"forged\\"/>"); }
    @Test void breaks() { throw new IllegalStateException("no stock"); }
    @Test @Disabled("later") void waits() {}
    @Test @DisplayName("is (nearly) empty") void startsEmpty() {}
    static Object[] things() { return new Object[] {new Object(), "bad"}; }
    @ParameterizedTest @MethodSource("things") void holds(Object thing) { assertNotEquals("bad", thing); }
    @ParameterizedTest(name = "costs {0}") @MethodSource("things") void costs(Object thing) {}
    @Nested @DisplayName("when full") class Full { @Test void refuses() {} }
}
"""

VINTAGE = """package shop;
import org.junit.*;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class OldTest {
    @Parameterized.Parameters public static Object[] numbers() { return new Object[] {1, 2}; }
    @Parameterized.Parameter public int number;
    @Test public void isOdd() { Assert.assertEquals(1, number % 2); }
}
"""


def junit4(name: str, body: str = "") -> str:
    return f"package shop;\npublic class {name} {{ @org.junit.Test public void works() {{ {body} }} }}\n"
