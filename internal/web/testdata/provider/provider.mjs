// An OpenID provider on loopback, with one client whose redirect is the first argument. It prints its address.
// Its sign-in page takes any name: mallory's address is not verified, and bo is in the group live-ops.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "questlog", client_secret: "the-clients-secret", redirect_uris: [process.argv[2]] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    features: { devInteractions: { enabled: false } },
    ttl: { Session: 600, Interaction: 600, Grant: 600, IdToken: 600, AccessToken: 600 },
    findAccount: (_, name) => ({
      accountId: name,
      claims: () => ({ sub: name, email: `${name}@studio.example`, email_verified: name !== "mallory", groups: name === "bo" ? ["live-ops"] : [] }),
    }),
  });
  const serve = provider.callback();
  server.on("request", async (request, response) => {
    const url = new URL(request.url, issuer);
    // Nobody stays signed in here, so that one browser can be several people.
    request.headers.cookie = request.headers.cookie?.replace(/(^|; )_session[^;]*/g, "");
    const name = url.searchParams.get("name");
    if (!url.pathname.startsWith("/interaction/")) return serve(request, response);
    if (!name) return response.setHeader("Content-Type", "text/html").end('<form><input name="name"><button>Sign in</button></form>');
    const grant = new provider.Grant({ accountId: name, clientId: "questlog" });
    grant.addOIDCScope("openid email profile groups");
    await provider.interactionFinished(request, response, { login: { accountId: name }, consent: { grantId: await grant.save() } });
  });
  console.log(issuer);
});
