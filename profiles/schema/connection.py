"""How the station reaches the equipment. A profile names where a secret is, never the secret."""

from typing import Literal

from pydantic import Field, field_validator

from profiles.schema.fields import Duration, Section, Text
from profiles.schema.parts import Part


class Heartbeat(Part):
    """A counter that the controller's program changes on every scan."""

    node: Text = Field(description="The counter's node.")
    within: Duration = Field(description="The controller counts as stopped once it is still for this long.")


class Connection(Section):
    """The OPC UA server. File paths are relative to the profile."""

    endpoint: Text = Field("opc.tcp://127.0.0.1:4840", description="The server's address.")
    security: Literal["none", "sign_and_encrypt"] = Field(
        "sign_and_encrypt", description="`none` is accepted for a loopback endpoint only."
    )
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = Field(
        "Basic256Sha256", description="The security policy."
    )
    certificate: Text | None = Field(None, description="File of our application certificate.")
    private_key: Text | None = Field(None, description="File of its private key.")
    server_certificate: Text | None = Field(None, description="File of the one server certificate accepted.")
    trust_store: Text | None = Field(None, description="Folder of trusted certificates, instead of a pin.")
    username: Text | None = Field(None, description="The OPC UA user.")
    password_env: Text | None = Field(None, description="Environment variable that holds the password.")
    password_file: Text | None = Field(None, description="File that holds the password.")
    user_certificate: Text | None = Field(None, description="File of a user certificate, instead of a name.")
    user_key: Text | None = Field(None, description="File of the user certificate's private key.")
    heartbeat: Heartbeat | None = Field(None, description="Proof that the controller's program is running.")
    no_heartbeat: Text | None = Field(
        None, min_length=1, description="Why there is no heartbeat. Writing needs one or the other."
    )
    permit_lasts: Duration | None = Field(
        None,
        description="How long after its Read a write may go out. Default: two scans, at least 2 s.",
    )
    scan: Duration = Field(1.0, description="How often readings are taken.")
    timeout: Duration = Field(5.0, description="Silence after which the link is lost or a write is unknown.")

    @field_validator("endpoint")
    @classmethod
    def _holds_no_secret(cls, endpoint: str) -> str:
        if "@" in endpoint:
            raise ValueError("An endpoint cannot hold a user or password. Use `username` and `password_env`.")
        return endpoint
