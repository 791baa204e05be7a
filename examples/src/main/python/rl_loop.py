"""The Python actors of `bin/example rl-loop`. RlLoop.java spawns them, and each of its records calls one method."""

import hashlib
import os
from collections.abc import Mapping

import torch
import transformers
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor

import viceroy

POLICY = "policy"
PROMPT = "The meeting was about"
SAMPLES = 16
NEW_TOKENS = 8

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Trainer:
    """One FSDP2 rank. It learns by REINFORCE from what the server has written."""

    def __init__(self, member: viceroy.Member, model_name: str, directory: str) -> None:
        # The mesh has set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, as torchrun would.
        torch.distributed.init_process_group("gloo")
        self.member = member
        self.directory = directory
        self.model = transformers.AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
        fully_shard(self.model, mesh=init_device_mesh("cpu", (torch.distributed.get_world_size(),)))
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=5e-5)

    def publish(self, version: int) -> None:
        self.member.node.publish_state_dict(POLICY, version, self.model.state_dict())

    def restore(self, version: int) -> None:
        self.member.node.load_state_dict(self.directory, POLICY, self.model.state_dict(), step=version)

    def train(self, tokens: viceroy.Handle, advantages: viceroy.Handle) -> None:
        mine = slice(self.member.rank, None, torch.distributed.get_world_size())
        ids = torch.from_dlpack(self.member.node.read(tokens[mine]))
        weights = torch.from_dlpack(self.member.node.read(advantages[mine]))
        logits = self.model(ids, use_cache=False).logits[:, -NEW_TOKENS - 1 : -1]
        surprise = torch.nn.functional.cross_entropy(logits.transpose(1, 2), ids[:, -NEW_TOKENS:], reduction="none")
        (weights * surprise.sum(1)).mean().backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def digest(self) -> str:
        return digest_of(self.model.state_dict())

    def process_id(self) -> int:
        return os.getpid()


class Server:
    """Continues a prompt with the newest weights. Long words earn a reward."""

    def __init__(self, member: viceroy.Member, model_name: str, directory: str) -> None:
        self.node = member.node
        self.directory = directory
        self.model = transformers.AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
        self.prompt = self.tokenizer(PROMPT, return_tensors="pt")
        self.tokens = torch.zeros(SAMPLES, self.prompt.input_ids.shape[1] + NEW_TOKENS, dtype=torch.int64)
        self.advantages = torch.zeros(SAMPLES)
        self.handles = {
            "tokens": self.node.export(self.tokens).handle,
            "advantages": self.node.export(self.advantages).handle,
        }
        torch.manual_seed(0)

    def load(self, version: int) -> None:
        self.node.load_state_dict(self.directory, POLICY, self.model.state_dict(), step=version)

    def generate(self) -> dict[str, object]:
        self.tokens[:] = self.model.generate(
            **self.prompt,
            do_sample=True,
            num_return_sequences=SAMPLES,
            min_new_tokens=NEW_TOKENS,
            max_new_tokens=NEW_TOKENS,
        )
        texts = self.tokenizer.batch_decode(self.tokens[:, -NEW_TOKENS:])
        rewards = torch.tensor([sum(map(str.isalpha, text)) / NEW_TOKENS for text in texts])
        self.advantages[:] = rewards - rewards.mean()
        return {**self.handles, "reward": rewards.mean(), "text": " ".join((PROMPT + texts[0]).split())}

    def digest(self) -> str:
        return digest_of(self.model.state_dict())


def digest_of(state_dict: Mapping[str, torch.Tensor]) -> str:
    """Hashes the whole tensors in the order of their names. Ranks gather them through Gloo, and not through Viceroy."""
    digest = hashlib.sha256()
    for _, tensor in sorted(state_dict.items()):
        whole = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
        digest.update(whole.contiguous().numpy())
    return digest.hexdigest()
